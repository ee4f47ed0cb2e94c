import './style.css';
import { type FunctionComponent, render } from 'preact';
import { CyclesPage } from '../cycles/page.tsx';
import { HostsPage } from '../hosts/page.tsx';
import { OverviewPage } from '../overview/page.tsx';
import { Notice } from '../parts/index.tsx';
import { PredictorsPage } from '../predictors/page.tsx';
import { ServicesPage } from '../services/page.tsx';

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
  render(
    <div class="et-panel">{Page ? <Page /> : <Notice tone="danger">There is no panel named {name}.</Notice>}</div>,
    element,
  );
  return () => render(null, element);
}
