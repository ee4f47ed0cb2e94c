import type { VNode } from 'preact';
import { Notice } from '../parts/index.tsx';

export function ServicesPage(): VNode {
  return <Notice>This page is not built yet.</Notice>;
}
