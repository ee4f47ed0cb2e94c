import './rows.css';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { matchesSearch } from '../../../lib/model/search.ts';
import { useChoice } from '../shell/choice.ts';
import { Button } from './index.tsx';

const PAGE = 25;

interface RowsProps<Item> {
  columns: string[];
  items: readonly Item[];
  keyOf(item: Item): string;
  /** One for each column. */
  cells(item: Item): ComponentChildren[];
  /** What is shown under a row, across all columns. */
  below?(item: Item): ComponentChildren;
  /** The key of an item that is shown wherever it is in the list. */
  open?: string;
  /** For a list of which the orchestrator sends only what is shown. `total` is the length of the whole. */
  paging?: Paging & { total: number };
}

export interface Paging {
  limit: number;
  showMore(): void;
}

export function usePaging(): Paging {
  const [limit, setLimit] = useState(PAGE);
  return { limit, showMore: () => setLimit(limit * 2) };
}

function headOf(columns: string[]): VNode {
  return (
    <thead>
      <tr>
        {columns.map((name) => (
          <th key={name}>{name}</th>
        ))}
      </tr>
    </thead>
  );
}

export function Table({ columns, children }: { columns: string[]; children: ComponentChildren }): VNode {
  return (
    <div class="et-table">
      <table>
        {headOf(columns)}
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** A table that shows a page at a time, and whose rows become labelled blocks on a phone. */
export function Rows<Item>({ columns, items, keyOf, cells, below, open, paging }: RowsProps<Item>): VNode {
  const own = { ...usePaging(), total: items.length };
  const { limit, showMore, total } = paging ?? own;
  const shown = items.filter((item, position) => position < limit || keyOf(item) === open);
  return (
    <div class="et-table et-rows">
      <table>
        {headOf(columns)}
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
      {shown.length < total && (
        <p class="et-inline">
          {shown.length} of {total}
          <Button viewOnly onClick={showMore}>
            Show more
          </Button>
        </p>
      )}
    </div>
  );
}

/** A row's name, which opens and closes what is under it. */
export function Opener(props: { id?: string; isOpen: boolean; onClick(): void; children: ComponentChildren }): VNode {
  return (
    <button type="button" id={props.id} class="et-opener" aria-expanded={props.isOpen} onClick={props.onClick}>
      {props.children}
    </button>
  );
}

export interface Search {
  box: VNode;
  typed: string;
  /** Whether every word that was typed is somewhere in `texts`. */
  matches(texts: readonly string[]): boolean;
}

/** What is typed is kept in the address, as the choice `name`. */
export function useSearch(label: string, name = 'find'): Search {
  const [typed = '', choose] = useChoice(name);
  const onInput = (event: { currentTarget: HTMLInputElement }): void => choose(event.currentTarget.value, 'amendment');
  return {
    box: <input type="search" aria-label={label} placeholder={label} value={typed} onInput={onInput} />,
    typed,
    matches: (texts) => matchesSearch(typed, texts),
  };
}
