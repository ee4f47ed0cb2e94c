import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { DatabaseSync } from 'node:sqlite';
import { inTransaction, openDatabase } from '../support/database.ts';
import { JsonTable, jsonTableSql } from '../support/json-table.ts';
import { type PastUse, pastUseOf } from './address-pool.ts';
import type { InstanceRecord } from './lifecycle.ts';

const MIGRATIONS = [
  `${['facts', 'instances', 'past_uses'].map(jsonTableSql).join('')}
   CREATE TABLE gone (id TEXT NOT NULL UNIQUE) STRICT;`,
];

// A command can be late by seconds or minutes, never by this many removals.
const GONE_IDS_KEPT = 100_000;

/** What an agent must still know after a restart. */
export class AgentStore {
  readonly agentId: string;
  readonly facts: JsonTable<string>;
  readonly pastUses: JsonTable<PastUse>;
  readonly #instances: JsonTable<InstanceRecord>;
  readonly #database: DatabaseSync;

  constructor(dataDir: string) {
    this.#database = openDatabase(join(dataDir, 'agent.db'), MIGRATIONS);
    this.facts = new JsonTable(this.#database, 'facts');
    this.pastUses = new JsonTable(this.#database, 'past_uses');
    this.#instances = new JsonTable(this.#database, 'instances');
    this.agentId = this.facts.get('agentId') ?? randomBytes(4).toString('hex');
    this.facts.set('agentId', this.agentId);
  }

  records(): InstanceRecord[] {
    return [...this.#instances.all().values()];
  }

  save(record: InstanceRecord, previous: InstanceRecord | undefined, now: number): void {
    inTransaction(this.#database, () => {
      const pastUse = pastUseOf(record, now);
      if (previous?.address && !record.address && pastUse) this.pastUses.set(previous.address, pastUse);
      if (record.stage === 'gone') this.markGone(record.id);
      else this.#instances.set(record.id, record);
    });
  }

  markGone(id: string): void {
    this.#instances.delete(id);
    this.#database.prepare('INSERT OR IGNORE INTO gone VALUES (?)').run(id);
    this.#database.prepare('DELETE FROM gone WHERE rowid <= (SELECT max(rowid) FROM gone) - ?').run(GONE_IDS_KEPT);
  }

  isGone(id: string): boolean {
    return this.#database.prepare('SELECT 1 FROM gone WHERE id = ?').get(id) !== undefined;
  }

  close(): void {
    this.#database.close();
  }
}
