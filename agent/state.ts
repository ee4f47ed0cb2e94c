import { EventEmitter } from 'node:events';
import { existsSync, globSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EdgetideError, messageOf } from '../lib/model/errors.ts';
import type { Cancel, Clock, Ids } from '../lib/support/clock.ts';
import { setOrDelete } from '../lib/support/counts.ts';
import { isDiskFull } from '../lib/support/database-faults.ts';
import type { JsonTable } from '../lib/support/json-table.ts';
import { fullDiskProblem, hasUnder } from './disk.ts';
import { type InstanceRecord, type PastUse, pastUseOf } from './lifecycle.ts';
import { emptyReserve, readReserve, writeReserve } from './reserve.ts';
import { type Row, StoreFile, type Tables } from './store-file.ts';

const CHECK_EVERY_MS = 1000;
const LEAST_FREE_BYTES = 2 ** 18;
/** A fact that counts the changes, and so shows which of the two files is the newer. */
const CHANGES = 'changes/1';
/** An empty file with the agent's ID in its name, where no cut or full disk can take it. */
const ID_MARK = '.agent-id-';
/** An empty file by which the owner agrees to lose the instances, when neither file can be read. */
const START_AFRESH = 'start-afresh';
/** What shows that an agent has run here, even one that left no mark. */
const TRACES = [`${ID_MARK}*`, 'processes/*', 'haproxy/*.cfg'];

/**
 * What an agent must still know after a restart. It works from memory, so a full disk fails no change, and the files
 * catch up later, while a reserve holds what they lack. It writes two files, since without its records an agent could
 * only kill or abandon what it runs.
 */
export class AgentStore extends EventEmitter<{ changed: [fault: string | undefined] }> {
  readonly agentId: string;
  readonly facts: Pick<JsonTable<string>, 'get' | 'set' | 'delete'> = {
    get: (key) => this.#tables.facts.get(key) as string | undefined,
    set: (key, value) => this.#setFact(key, value),
    delete: (key) => this.#setFact(key, undefined),
  };
  /** Why it may take no new instance. */
  problem: string | undefined;
  /** Names a damaged file that it has replaced, until the owner deletes that. */
  warning: string | undefined;
  readonly #dataDir: string;
  readonly #files: [main: StoreFile, spare: StoreFile];
  readonly #tables: Tables;
  /** The IDs of removed instances that may not have reached both files yet. */
  readonly #gone = new Set<string>();
  readonly #reserve: string;
  /** The rows that neither file has taken, each under its own text. */
  readonly #unstored = new Map<string, Row>();
  readonly #stopChecking: Cancel;
  /** The files may hold a secret that has been removed. */
  #mustRewrite = true;
  /** The reserve has been given its whole size in this run. */
  #hasReserve = false;

  constructor(dataDir: string, { clock, ids }: { clock: Clock; ids: Ids }) {
    super();
    this.#dataDir = dataDir;
    this.#reserve = join(dataDir, 'agent.db.reserve');
    this.#files = [
      new StoreFile(join(dataDir, 'agent.db'), clock),
      new StoreFile(join(dataDir, 'agent.db.spare'), clock),
    ];
    try {
      this.#tables = newerOf(this.#files[0].read(), this.#files[1].read()) ?? this.#blankTables(ids);
      this.agentId = String(this.#tables.facts.get('agentId'));
      this.#takeReserve();
      this.#catchUp();
    } catch (error) {
      for (const file of this.#files) file.close();
      throw error;
    }
    this.#stopChecking = clock.every(CHECK_EVERY_MS, () => this.#catchUp());
  }

  get pastUses(): ReadonlyMap<string, PastUse> {
    return this.#tables.past_uses as Map<string, PastUse>;
  }

  records(): InstanceRecord[] {
    return [...this.#tables.instances.values()] as InstanceRecord[];
  }

  /** Throws unless a new instance's record has reached the disk, since a restart would take it for a stray. */
  add(record: InstanceRecord): void {
    this.#updateProblem();
    if (!this.problem) this.save(record, undefined, record.createdAt);
    if (!this.problem) return;
    this.#tables.instances.delete(record.id);
    this.#write([['instances', record.id]]);
    // The fleet would send again a command that failed in any other way, to the same host.
    throw new EdgetideError('invalid', 'Its host cannot store it.', this.problem);
  }

  save(record: InstanceRecord, previous: InstanceRecord | undefined, now: number): void {
    const rows: Row[] = [['instances', record.id]];
    const pastUse = pastUseOf(record, now);
    if (previous?.address && !record.address && pastUse) {
      this.#tables.past_uses.set(previous.address, pastUse);
      rows.push(['past_uses', previous.address]);
    }
    if (record.stage === 'gone') {
      this.#tables.instances.delete(record.id);
      this.#gone.add(record.id);
      this.#mustRewrite ||= Object.keys(record.secrets ?? {}).length > 0;
    } else {
      this.#tables.instances.set(record.id, record);
    }
    this.#write(rows);
  }

  markGone(id: string): void {
    this.#gone.add(id);
    this.#write([]);
  }

  isGone(id: string): boolean {
    return this.#gone.has(id) || this.#files.some((file) => file.isGone(id));
  }

  close(): void {
    this.#stopChecking();
    this.removeAllListeners();
    this.#catchUp();
    for (const file of this.#files) file.close();
  }

  /** The tables of a first start. It throws if the agent had state here, unless the owner has given that up. */
  #blankTables(ids: Ids): Tables {
    const cwd = this.#dataDir;
    const other = this.#files.find(({ fault, isDamaged }) => fault && !isDamaged);
    if (other) throw other.fault;
    const hasHadState = this.#files.some(({ isDamaged }) => isDamaged) || globSync(TRACES, { cwd }).length > 0;
    if (hasHadState && !existsSync(join(cwd, START_AFRESH))) throw this.#lostState();
    // With its old ID it finds its old instances, and so can stop them in good order.
    const agentId = globSync(`${ID_MARK}*`, { cwd })[0]?.slice(ID_MARK.length) ?? ids.hex(4);
    return { facts: new Map([['agentId', agentId]]), instances: new Map(), past_uses: new Map() };
  }

  /** Takes in what an agent that died on a full disk had left in the reserve. */
  #takeReserve(): void {
    const { rows = [], gone = [] } = readReserve(this.#reserve) ?? {};
    const changes = Number(rows.find(([, key]) => key === CHANGES)?.[2]);
    // A state with no count is a fresh one, to which old changes do not apply.
    if (!this.#tables.facts.has(CHANGES) || !(changes > changesIn(this.#tables))) return;
    for (const [table, key, value] of rows) {
      setOrDelete(this.#tables[table], key, value ?? undefined);
      this.#unstored.set(`${table} ${key}`, [table, key]);
    }
    for (const id of gone) this.#gone.add(id);
  }

  #lostState(): EdgetideError {
    const [{ fault, path }] = this.#files;
    const finding = fault instanceof EdgetideError ? fault.problem : `${path} has lost what it held.`;
    const remedy =
      `Its instances were left running. Put back a copy of the file, or run \`touch ${join(this.#dataDir, START_AFRESH)}\`, ` +
      'start the agent, and add the host again: the agent then stops the instances that it finds, and keeps all volumes.';
    return new EdgetideError('unavailable', `${finding} There is no usable spare.`, remedy);
  }

  #setFact(key: string, value: string | undefined): void {
    const before = this.facts.get(key);
    if (value === before) return;
    if (value === undefined) this.#tables.facts.delete(key);
    else this.#tables.facts.set(key, value);
    this.#mustRewrite ||= before?.includes('PRIVATE KEY') === true;
    this.#write([['facts', key]]);
  }

  #write(rows: Row[]): void {
    this.#tables.facts.set(CHANGES, String(changesIn(this.#tables) + 1));
    const changed: Row[] = [...rows, ['facts', CHANGES]];
    for (const file of this.#files) file.write(this.#tables, changed, this.#gone);
    if (this.#files.every(({ fault }) => fault)) this.#keepInReserve(changed);
    if (!this.#files.some(({ fault }) => fault)) this.#gone.clear();
    else if (!this.problem) this.#updateProblem();
  }

  #keepInReserve(changed: Row[]): void {
    for (const row of changed) this.#unstored.set(row.join(' '), row);
    writeReserve(this.#reserve, {
      rows: [...this.#unstored.values()].map(([table, key]) => [table, key, this.#tables[table].get(key)]),
      gone: [...this.#gone],
    });
  }

  /** Brings up to date each file that is behind, or that holds a removed secret. */
  #catchUp(): void {
    const due = this.#files.filter(({ fault }) => fault || this.#mustRewrite);
    this.#mustRewrite = false;
    for (const file of due) file.rewrite(this.#tables, this.#gone);
    if (due.length > 0 && !due.some(({ fault }) => fault)) this.#markFolder();
    if (due.some(({ fault }) => !fault) && (this.#unstored.size > 0 || !this.#hasReserve)) {
      this.#unstored.clear();
      this.#hasReserve = emptyReserve(this.#reserve);
    }
    if (due.length > 0 || this.warning) this.#findDamaged();
    this.#updateProblem();
  }

  #markFolder(): void {
    try {
      rmSync(join(this.#dataDir, START_AFRESH), { force: true });
      writeFileSync(join(this.#dataDir, ID_MARK + this.agentId), '', { mode: 0o600 });
    } catch {
      // The mark only helps once both files are lost, and the next start makes it.
    }
  }

  #findDamaged(): void {
    const [kept] = globSync('agent.db*.damaged-*', { cwd: this.#dataDir }).map((name) => join(this.#dataDir, name));
    const [path] = kept?.split('.damaged-') ?? [];
    const warning =
      kept &&
      `${path} was damaged or missing, and the agent has made it again. Check its disk, and delete ${path}.damaged-*.`;
    if (warning === this.warning) return;
    this.warning = warning;
    this.emit('changed', warning);
  }

  #updateProblem(): void {
    const faulty = this.#files.find(({ fault }) => fault);
    const problem =
      isDiskFull(faulty?.fault) || hasUnder(LEAST_FREE_BYTES, this.#dataDir)
        ? fullDiskProblem(this.#dataDir)
        : faulty &&
          `${faulty.path} cannot be written (${messageOf(faulty.fault)}), so this host takes no new instances. Check its disk.`;
    if (problem === this.problem) return;
    this.problem = problem;
    this.emit('changed', problem);
  }
}

function changesIn({ facts }: Tables): number {
  return Number(facts.get(CHANGES) ?? 0);
}

/** Undefined if neither holds a state. An older Edgetide writes only the main file, and counts nothing. */
function newerOf(main: Tables | undefined, spare: Tables | undefined): Tables | undefined {
  const [mainId, spareId] = [main, spare].map((tables) => tables?.facts.get('agentId'));
  if (!main || !mainId) return spareId ? spare : undefined;
  return spare && spareId === mainId && changesIn(spare) > changesIn(main) ? spare : main;
}
