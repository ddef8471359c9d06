import js from '@eslint/js';
import ts from 'typescript-eslint';

export default [
  { ignores: ['dist'] },
  js.configs.recommended,
  ...ts.configs.recommended,
  // What a backend needs for Troupe's sake is meant to stay this small.
  { files: ['server.ts'], rules: { 'max-lines': ['error', 60] } },
];
