import { render, type VNode } from 'preact';
import { showInUrl } from './choice.ts';

/** How long a panel waits for a widget to take the place of the one that held it. */
const RETURN_MS = 10_000;

interface Panel {
  root: HTMLElement;
  /** The browser forgets the focus of an element that leaves the document. */
  focused?: HTMLElement;
  endTimer?: number;
}

const waiting = new Map<string, Panel>();
const currentPage = (): string => location.pathname + location.hash;

function begin(content: VNode): Panel {
  const panel: Panel = { root: Object.assign(document.createElement('div'), { className: 'et-panel' }) };
  panel.root.addEventListener('focusin', ({ target }) => {
    if (target instanceof HTMLElement) panel.focused = target;
  });
  render(content, panel.root);
  return panel;
}

function end(name: string, panel: Panel): void {
  if (waiting.get(name) === panel) waiting.delete(name);
  render(null, panel.root);
}

/**
 * The dashboard rebuilds its widgets at each reconnect and deploy. A panel outlives that and moves to the new widget,
 * so that what was typed in it stays. Returns what the widget calls when it goes.
 */
export function place(name: string, content: VNode, widget: HTMLElement): () => void {
  const panel = waiting.get(name) ?? begin(content);
  const page = currentPage();
  waiting.delete(name);
  clearTimeout(panel.endTimer);
  widget.append(panel.root);
  if (document.activeElement === document.body) panel.focused?.focus({ preventScroll: true });
  // The dashboard's router is about to put back the URL that the page was opened with.
  setTimeout(showInUrl);
  return (): void => {
    panel.root.remove();
    if (currentPage() !== page) {
      end(name, panel);
      return;
    }
    waiting.set(name, panel);
    panel.endTimer = window.setTimeout(() => end(name, panel), RETURN_MS);
  };
}
