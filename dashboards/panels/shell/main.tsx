// The dashboard's pages are our own panels inside FlowFuse's frame. FlowFuse's charts keep their history in the
// flow's memory, and it has no timeline. The panels ask the API for a range instead, and are typed and tested like
// other code.

import './style.css';
import { type FunctionComponent, render, type VNode } from 'preact';
import { CyclesPage } from '../cycles/page.tsx';
import { FleetPage } from '../fleet/page.tsx';
import { HostsPage } from '../hosts/page.tsx';
import { OverviewPage } from '../overview/page.tsx';
import { Notice } from '../parts/index.tsx';
import { PredictorsPage } from '../predictors/page.tsx';
import { ServicesPage } from '../services/page.tsx';
import { followAddress } from './choice.ts';
import { keepFocus } from './focus.ts';
import { followNavigation } from './navigation.ts';
import { WithSession } from './session-bar.tsx';

/** How long a panel waits for a widget to take the place of the one that held it. */
const RETURN_MS = 10_000;

interface Panel {
  root: HTMLElement;
  endTimer?: number;
}

const waiting = new Map<string, Panel>();
const currentPage = (): string => location.pathname + location.hash;

function createPanel(content: VNode): Panel {
  const panel: Panel = { root: Object.assign(document.createElement('div'), { className: 'et-panel' }) };
  render(<WithSession>{content}</WithSession>, panel.root);
  return panel;
}

function destroyPanel(name: string, panel: Panel): void {
  if (waiting.get(name) === panel) waiting.delete(name);
  render(null, panel.root);
}

/**
 * The dashboard rebuilds its widgets at each reconnect and deploy. A panel outlives that and moves to the new widget,
 * so that what was typed in it stays. Returns what the widget calls when it goes.
 */
function place(name: string, content: VNode, widget: HTMLElement): () => void {
  followAddress();
  const panel = waiting.get(name) ?? createPanel(content);
  const page = currentPage();
  waiting.delete(name);
  clearTimeout(panel.endTimer);
  widget.append(panel.root);
  return (): void => {
    panel.root.remove();
    if (currentPage() !== page) {
      destroyPanel(name, panel);
      return;
    }
    waiting.set(name, panel);
    panel.endTimer = window.setTimeout(() => destroyPanel(name, panel), RETURN_MS);
  };
}

const PAGES: Record<string, FunctionComponent> = {
  overview: OverviewPage,
  fleet: FleetPage,
  cycles: CyclesPage,
  hosts: HostsPage,
  services: ServicesPage,
  predictors: PredictorsPage,
};

followNavigation();
keepFocus();
document.head.append(
  Object.assign(document.createElement('link'), {
    rel: 'stylesheet',
    href: new URL('panels.css', import.meta.url).href,
  }),
);

/** Stored flows call this, so its signature must not change. Returns the function that removes the panel. */
export function mount(name: string, element: HTMLElement): () => void {
  const Page = PAGES[name];
  return place(name, Page ? <Page /> : <Notice tone="danger">There is no panel named {name}.</Notice>, element);
}
