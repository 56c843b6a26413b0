import { run } from '../../dist/index.js';
await run('memory-post');
