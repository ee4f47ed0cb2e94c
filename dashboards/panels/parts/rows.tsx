import './rows.css';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Button } from './index.tsx';

const PAGE = 25;

interface Props<Item> {
  columns: string[];
  items: readonly Item[];
  keyOf(item: Item): string;
  /** One for each column. */
  cells(item: Item): ComponentChildren[];
  /** What is shown under a row, across all columns. */
  below?(item: Item): ComponentChildren;
  /** The key of an item that is shown wherever it is in the list. */
  open?: string;
}

/** A table that shows a page at a time, and whose rows become labelled blocks on a phone. */
export function Rows<Item>({ columns, items, keyOf, cells, below, open }: Props<Item>): VNode {
  const [limit, setLimit] = useState(PAGE);
  const shown = items.filter((item, position) => position < limit || keyOf(item) === open);
  return (
    <div class="et-table et-rows">
      <table>
        <thead>
          <tr>
            {columns.map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        {shown.map((item) => {
          const more = below?.(item);
          return (
            <tbody key={keyOf(item)}>
              <tr>
                {cells(item).map((cell, position) => (
                  <td key={columns[position]} data-label={columns[position]}>
                    {cell}
                  </td>
                ))}
              </tr>
              {more && (
                <tr class="et-below">
                  <td colSpan={columns.length}>{more}</td>
                </tr>
              )}
            </tbody>
          );
        })}
      </table>
      {shown.length < items.length && (
        <p class="et-inline">
          {shown.length} of {items.length}
          <Button onClick={() => setLimit(limit * 2)}>Show more</Button>
        </p>
      )}
    </div>
  );
}

/** A row's name, which opens and closes what is under it. */
export function Opener(props: { isOpen: boolean; onClick(): void; children: ComponentChildren }): VNode {
  return (
    <button type="button" class="et-opener" aria-expanded={props.isOpen} onClick={props.onClick}>
      {props.children}
    </button>
  );
}

export function Search(props: { label: string; value: string; onInput(text: string): void }): VNode {
  return (
    <input
      type="search"
      aria-label={props.label}
      placeholder={props.label}
      value={props.value}
      onInput={(event) => props.onInput(event.currentTarget.value)}
    />
  );
}

/** Whether every word of the search is somewhere in `texts`. */
export function matches(search: string, texts: readonly string[]): boolean {
  const all = texts.join(' ').toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}
