export { runAgentTools } from './main.ts';
