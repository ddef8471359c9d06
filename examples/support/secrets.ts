// Prints new secrets for the backend and Troupe to share, as lines for a shell.
import { randomBytes } from 'node:crypto';

console.log(`export TENANT_TOKEN=${randomBytes(16).toString('hex')}`);
console.log(`export MCP_TOKEN=${randomBytes(16).toString('hex')}`);
console.log(`export HOOK_SECRET=whsec_${randomBytes(24).toString('base64')}`);
