import { createHash } from 'node:crypto';
import type { NodeAPI } from 'node-red';

/** A node, tab or subflow as the editor stores it. */
export interface Definition extends Record<string, unknown> {
  id: string;
  type: string;
  z?: string;
  wires?: string[][];
  links?: string[];
}

/** These node types pass a forecast on unchanged, and may carry those of several predictors. */
export const RELAYS: ReadonlySet<string> = new Set(['junction', 'link in', 'link out', 'switch', 'delay']);
// Demand begins at these, so their settings are no part of a predictor.
const SOURCES = new Set(['edgetide-balancer', 'edgetide-monitor', 'edgetide-replay', 'inject']);
// These fields give a node's place and looks, or are filled in by the editor whenever a form is opened.
const NOT_SETTINGS = new Set(
  'x y z g w h l name info icon color inputLabels outputLabels wires links in out noerr timeout version'.split(' '),
);

/** The editor stores a number as text, and a blank as an empty text or list, so those count as no change. */
function settingsOf(node: Definition): [string, string][] {
  return Object.entries(node)
    .filter(([field]) => !NOT_SETTINGS.has(field))
    .map(([field, value]): [string, string] => [field, JSON.stringify(typeof value === 'number' ? `${value}` : value)])
    .filter(([, text]) => !['""', '[]', 'null', undefined].includes(text))
    .sort();
}

/** An output that leads to a node. */
interface Feed {
  node: Definition;
  port: number;
}

/** Answers questions about the flows of one deploy. */
export class Wiring {
  readonly #nodes: Definition[];
  readonly #feeds = new Map<string, Feed[]>();
  readonly #lineUps = new Map<string, string>();

  constructor(nodes: Definition[]) {
    this.#nodes = nodes;
    for (const node of nodes) {
      const outputs = node.type === 'link out' ? [node.links ?? []] : (node.wires ?? []);
      for (const [port, targets] of outputs.entries())
        for (const target of targets) this.#feeds.set(target, [...(this.#feeds.get(target) ?? []), { node, port }]);
    }
  }

  /** Returns the outputs that are wired to the receiver, directly or through relays. */
  sendersTo(receiver: string): Feed[] {
    return this.#upstream(receiver, ({ type }) => RELAYS.has(type)).filter(({ node }) => !RELAYS.has(node.type));
  }

  /** Returns a digest of the predictors that feed the receiver. It changes with their names and settings alone. */
  lineUpOf(receiver: string): string {
    const lineUp = this.#lineUps.get(receiver) ?? this.#digest(receiver);
    this.#lineUps.set(receiver, lineUp);
    return lineUp;
  }

  /** Returns the node's name, with its tab or else its ID if another node of its type has the same name. */
  distinctName(id: string, unnamed: string): string {
    const nameOf = ({ name }: Definition): string => String(name || unnamed);
    const tabOf = ({ z }: Definition): unknown => this.#nodes.find((tab) => tab.id === z)?.label;
    const own = this.#nodes.find((node) => node.id === id);
    // A node in a subflow has no definition under its own ID.
    if (!own) return `${unnamed} (${id})`;
    const namesakes = this.#nodes.filter(
      (node) => node !== own && node.type === own.type && nameOf(node) === nameOf(own),
    );
    if (namesakes.length === 0) return nameOf(own);
    return `${nameOf(own)} (${namesakes.some((node) => tabOf(node) === tabOf(own)) ? id : tabOf(own)})`;
  }

  #digest(receiver: string): string {
    const isPredictor = ({ type }: Definition): boolean => !SOURCES.has(type);
    const senders = this.sendersTo(receiver).filter(({ node }) => isPredictor(node));
    const parts = new Set(this.#upstream(receiver, isPredictor).map(({ node }) => node));
    for (const { type } of parts)
      for (const node of this.#nodes) if ([node.id, node.z].some((id) => type === `subflow:${id}`)) parts.add(node);
    const settings = [...parts].filter(
      (node) => isPredictor(node) && !RELAYS.has(node.type) && node.type !== 'comment',
    );
    const lines = [...senders.map(({ node, port }) => [node.id, node.name || '', port]), ...settings.map(settingsOf)];
    const sorted = [...new Set(lines.map((line) => JSON.stringify(line)))].sort();
    return createHash('sha256').update(sorted.join()).digest('hex').slice(0, 16);
  }

  #upstream(receiver: string, passes: (node: Definition) => boolean): Feed[] {
    const found = new Set(this.#feeds.get(receiver));
    for (const { node } of found) if (passes(node)) for (const feed of this.#feeds.get(node.id) ?? []) found.add(feed);
    return [...found].filter(({ node }) => node.id !== receiver);
  }
}

const deployed = new WeakMap<object, Wiring>();

/** Returns the wiring of the flows that run. It is the same object until the next deploy. */
export function wiringOf(RED: NodeAPI): Wiring {
  const known = deployed.get(RED.events);
  if (known) return known;
  const nodes: Definition[] = [];
  RED.nodes.eachNode((node) => void nodes.push({ ...node }));
  const wiring = new Wiring(nodes);
  deployed.set(RED.events, wiring);
  RED.events.once('flows:starting', () => deployed.delete(RED.events));
  return wiring;
}
