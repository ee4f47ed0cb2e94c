import './style.css';
import type { FunctionComponent } from 'preact';
import { CyclesPage } from '../cycles/page.tsx';
import { HostsPage } from '../hosts/page.tsx';
import { OverviewPage } from '../overview/page.tsx';
import { Notice } from '../parts/index.tsx';
import { PredictorsPage } from '../predictors/page.tsx';
import { ServicesPage } from '../services/page.tsx';
import { place } from './placing.ts';

const PAGES: Record<string, FunctionComponent> = {
  overview: OverviewPage,
  cycles: CyclesPage,
  hosts: HostsPage,
  services: ServicesPage,
  predictors: PredictorsPage,
};

document.head.append(
  Object.assign(document.createElement('link'), {
    rel: 'stylesheet',
    href: new URL('panels.css', import.meta.url).href,
  }),
);

/** Stored flows call this, so it must stay as it is. Returns what takes the panel away. */
export function mount(name: string, element: HTMLElement): () => void {
  const Page = PAGES[name];
  return place(name, Page ? <Page /> : <Notice tone="danger">There is no panel named {name}.</Notice>, element);
}
