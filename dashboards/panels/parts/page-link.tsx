import type { ComponentChildren, VNode } from 'preact';
import { choicesWith } from '../shell/choice.ts';

interface Props {
  /** The last part of another page's path, such as `hosts`. */
  page: string;
  choices?: Record<string, string>;
  children: ComponentChildren;
}

export function PageLink({ page, choices = {}, children }: Props): VNode {
  return <a href={`${page}${choicesWith(choices)}`}>{children}</a>;
}
