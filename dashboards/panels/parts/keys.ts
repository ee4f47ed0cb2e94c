import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Span } from './span.ts';

type Pressed = Pick<KeyboardEvent, 'key' | 'shiftKey' | 'ctrlKey' | 'altKey' | 'metaKey'>;

const LEAST_SPAN_MS = 1000;
const STEPS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowUp: -1,
  ArrowRight: 1,
  ArrowDown: 1,
  PageUp: -10,
  PageDown: 10,
  Home: Number.NEGATIVE_INFINITY,
  End: Number.POSITIVE_INFINITY,
};
const SCALES: Record<string, number> = { '+': 0.5, '=': 0.5, '-': 2 };

/** Such a key is the browser's, as for Back or its own zoom. */
const isShortcut = ({ ctrlKey, altKey, metaKey }: Pressed): boolean => ctrlKey || altKey || metaKey;

/** Returns where a key leads among `count` things, or undefined if it is no key for that. */
export function indexAfter(pressed: Pressed, index: number, count: number): number | undefined {
  const step = STEPS[pressed.key];
  if (step === undefined || pressed.shiftKey || isShortcut(pressed)) return undefined;
  return Math.max(Math.min(index + step, count - 1), 0);
}

/**
 * Returns the span after a key, or undefined if it is no key for that. Plus and minus zoom around the time `at`, and
 * Shift with an arrow moves by half the span. The span ends by `latest`.
 */
export function spanAfter(pressed: Pressed, { from, to }: Span, at: number, latest: number): Span | undefined {
  const scale = SCALES[pressed.key];
  const shift = pressed.shiftKey && pressed.key.startsWith('Arrow') ? STEPS[pressed.key] : undefined;
  if (isShortcut(pressed) || (scale ?? shift) === undefined) return undefined;
  const length = Math.max((to - from) * (scale ?? 1), LEAST_SPAN_MS);
  const end = at + ((to - at) / (to - from)) * length + ((shift ?? 0) * length) / 2;
  const last = Math.min(end, Math.max(latest, to));
  return { from: Math.max(last - length, 0), to: last };
}

interface ArrowKeys<Box> {
  ref: RefObject<Box | null>;
  onKeyDown(event: KeyboardEvent): void;
}

/** Makes all the buttons in an element one stop for Tab, with the arrows moving among them. Spread it on the element. */
export function useArrowKeys<Box extends HTMLElement>(): ArrowKeys<Box> {
  const ref = useRef<Box>(null);
  const buttons = (): HTMLElement[] => [...(ref.current?.querySelectorAll('button') ?? [])];
  function markStop(): void {
    const all = buttons();
    const stop = all.find((each) => each === document.activeElement) ?? all.find(({ tabIndex }) => tabIndex === 0);
    for (const each of all) each.tabIndex = each === stop ? 0 : -1;
    if (!stop && all[0]) all[0].tabIndex = 0;
  }
  useLayoutEffect(markStop);
  function onKeyDown(event: KeyboardEvent): void {
    const all = buttons();
    const next = indexAfter(event, all.indexOf(event.target as HTMLElement), all.length);
    if (next === undefined) return;
    event.preventDefault();
    all[next]?.focus();
    markStop();
  }
  return { ref, onKeyDown };
}
