export { type Host, runAgentTools } from './main.ts';
