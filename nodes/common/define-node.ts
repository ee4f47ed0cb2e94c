import type { Node, NodeAPI, NodeDef } from 'node-red';
import type { Fleet } from '../../fleet/index.ts';
import { currentFleet, fleets, takeFleet } from '../../fleet/registry.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { FleetEvent } from '../../lib/model/events.ts';
import { DEFAULT_INTERVAL } from '../../lib/model/interval.ts';
import { FORM_VERSION } from '../editor/form.ts';
import { type Keeping, keptState } from './kept-state.ts';
import { defaultsOf, type Form, filled } from './settings.ts';
import { roleStatus, type StatusLine, statusLine } from './status-line.ts';
import { type Message, withReplayMark } from './topic.ts';

const notifiedTabs = new WeakMap<object, Set<string>>();

/** Passes a fault of the fleet to the Catch nodes of this node's tab, once for each tab. */
function passOnFault(RED: NodeAPI, node: Node, fault: { message: string }): void {
  const notified = notifiedTabs.get(fault) ?? new Set();
  if (notified.has(node.z)) return;
  notifiedTabs.set(fault, notified.add(node.z));
  // Without a Catch node the fault would only be logged, and the fleet node logs it already.
  let isCaught = false;
  RED.nodes.eachNode(({ type, z }) => {
    isCaught ||= type === 'catch' && z === node.z;
  });
  if (isCaught) node.error(fault.message, {});
}

export interface FleetNode extends Node {
  fleet?: Fleet;
  failure?: unknown;
}

export interface Context {
  RED: NodeAPI;
  id: string;
  form: Form;
  fleet: Fleet;
  /** One message, or one (or null) per output. */
  send(message: Message | (Message | null)[]): void;
  show: StatusLine['show'];
  warn(text: string): void;
  /** Shows the error under the node, and hands it to Catch nodes. */
  fail(error: unknown): void;
  /** Returns state that goes on through a deploy. */
  keep<State>(name: string, keeping: Keeping<State>): State;
}

export interface Behaviour {
  /** The node's first status. The default is "waiting for demand". */
  idle?: string;
  /** Returns the message to pass on. What it throws reaches Catch nodes. */
  onInput?(message: Message): Message | undefined | Promise<Message | undefined>;
  onEvent?(event: FleetEvent): void;
  /** `isRemoved` is true if a deploy has deleted the node. */
  onClose?(isRemoved: boolean): void;
}

/** Returns an error without its remedy, for a status. */
export function problemOf(error: unknown): string {
  return error instanceof EdgetideError ? error.problem : messageOf(error);
}

export function checkFormVersion({ version }: Form): void {
  if (Number(version ?? FORM_VERSION) <= FORM_VERSION) return;
  throw new EdgetideError('conflict', 'This node was saved by a newer Edgetide.', 'Upgrade Edgetide.');
}

/** Registers a node that uses a fleet. Every error of the node goes to its status and to Catch nodes. */
export function defineNode(RED: NodeAPI, type: string, setUp: (context: Context) => Behaviour, options?: object): void {
  function construct(this: Node, definition: NodeDef): void {
    RED.nodes.createNode(this, definition);
    const form: Form = { ...definition, ...this.credentials };
    let interval = (): number => DEFAULT_INTERVAL;
    const line = statusLine(this, () => interval());
    const showError = (error: unknown): void => line.show('red', problemOf(error));
    const fail = (error: unknown): void => {
      showError(error);
      this.error(messageOf(error), {});
    };

    let behaviour: Behaviour;
    let unsubscribe: (() => void) | undefined;
    let release: (() => void) | undefined;
    let reporting: NodeJS.Immediate | undefined;
    try {
      checkFormVersion(form);
      const fleet = fleetFor(RED, this.id, form);
      interval = (): number => fleet.interval;
      release = (): void => fleet.release(this.id);
      const { show, showIdle, roleChanged } = roleStatus(line, fleet.leadership);
      const send = (message: Message | (Message | null)[]): void => this.send(message);
      const keep: Context['keep'] = (name, keeping) => keptState(fleet, this.id, name, keeping);
      behaviour = setUp({ RED, id: this.id, form, fleet, send, show, fail, keep, warn: (text) => this.warn(text) });
      showIdle(behaviour.idle ?? 'waiting for demand');
      unsubscribe = fleet.subscribe((event) => {
        if (event.type === 'fault') passOnFault(RED, this, event);
        if (event.type === 'leadership') roleChanged();
        try {
          behaviour.onEvent?.(event);
        } catch (error) {
          fail(error);
        }
      });
    } catch (error) {
      showError(error);
      // Catch nodes listen only once every node of the flow has been made.
      reporting = setImmediate(() => this.error(messageOf(error), {}));
      behaviour = { onInput: () => Promise.reject(error) };
    }

    this.on('input', async (message, send, done) => {
      try {
        const output = await behaviour.onInput?.(withReplayMark(message as Message));
        if (output) send(output);
        done();
      } catch (error) {
        showError(error);
        done(messageOf(error) as unknown as Error);
      }
    });
    this.on('close', (isRemoved: boolean, done: () => void) => {
      clearImmediate(reporting);
      unsubscribe?.();
      line.stopShowing();
      try {
        behaviour.onClose?.(isRemoved);
      } finally {
        release?.();
        fleets().release(this.id);
        done();
      }
    });
  }
  RED.nodes.registerType(type, construct, options);
}

/** Returns what a node's module exports, for Node-RED to call as it loads. */
export function nodeModule(type: string, setUp: (context: Context) => Behaviour): (RED: NodeAPI) => void {
  return (RED) => defineNode(RED, type, setUp);
}

/** A node with no fleet chosen joins the running one, so that a node fresh from the palette works. */
function fleetFor(RED: NodeAPI, id: string, form: Form): Fleet {
  const chosen = filled(form.fleet);
  if (chosen === undefined) return takeFleet(currentFleet()?.dataDir ?? defaultsOf(RED).dataDir, id);
  const node = RED.nodes.getNode(String(chosen)) as FleetNode | null;
  if (node?.fleet) return node.fleet;
  throw (
    node?.failure ?? new EdgetideError('not-found', 'Its fleet node is missing or disabled.', 'Choose one in its form.')
  );
}
