export { evictImages } from './controls.ts';
