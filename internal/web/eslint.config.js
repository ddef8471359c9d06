import js from '@eslint/js';
import globals from 'globals';

const html = ['innerHTML', 'outerHTML'].map((name) => ({
  selector: `AssignmentExpression[left.property.name="${name}"]`,
  message: 'Text must stay text. Only ui/prose.js takes HTML, which the host has sanitised.',
}));

// Paths start at the root of the checkout, where "npm run check" runs ESLint to reach tests/browser too.
export default [
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  {
    files: ['internal/web/static/js/**'],
    // The state is tested without a browser, so it gets none of a browser's own globals.
    ignores: ['internal/web/static/js/state/**'],
    languageOptions: { globals: globals.browser },
  },
  { files: ['internal/web/static/js/state/**'], languageOptions: { globals: globals['shared-node-browser'] } },
  { files: ['internal/web/static/js/**'], ignores: ['**/ui/prose.js'], rules: { 'no-restricted-syntax': ['error', ...html] } },
  { files: ['internal/web/test/**', 'tests/browser/*.mjs'], languageOptions: { globals: globals.node } },
  { files: ['tests/browser/**/*.js'], languageOptions: { globals: globals.browser } },
];
