export { detectProcesses } from './process/index.ts';
