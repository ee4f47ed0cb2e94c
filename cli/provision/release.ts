import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { validate } from '../../lib/model/validate.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { AGENT_DATA_DIR, CURRENT_RELEASE, INSTALL_DIR, READY_FILE } from './layout.ts';
import type { Operator } from './operator.ts';
import { argumentsOf, type InstallSettings } from './settings.ts';
import { type Shell, sh } from './ssh/shell.ts';

const AGENT_ANSWER = { name: 'The agent’s answer', remedy: 'Run `npm run build`, or install Edgetide again.' };

const findingSchema = z.object({
  check: z.string(),
  status: z.enum(['ok', 'warn', 'fail']),
  detail: z.string(),
  remedy: z.string().optional(),
});
const examinationSchema = z.object({ usable: z.array(z.string()), findings: z.array(findingSchema) });
const startedSchema = z.object({ url: z.url(), fingerprint: z.string().optional() });

/** One upload of the agent with its settings, in a folder of its own. A link names the one that runs. */
export class Release {
  readonly #root: Shell;
  readonly #folder: string = `${INSTALL_DIR}/releases/${Date.now()}-${randomBytes(3).toString('hex')}`;

  constructor(root: Shell) {
    this.#root = root;
  }

  async stage(node: string, settings: InstallSettings): Promise<void> {
    const folder = this.#folder;
    const flags = [`--data-dir=${AGENT_DATA_DIR}`, `--ready-file=${READY_FILE}`, ...argumentsOf(settings.flags)];
    // Node.js 22 warns at every start that node:sqlite is experimental.
    const runtime = [`${CURRENT_RELEASE}/node`, '--disable-warning=ExperimentalWarning'];
    const run = sh`exec ${runtime} ${`${CURRENT_RELEASE}/agent.mjs`} agent ${flags} "$@"`;
    await this.#root.run('make the agent’s folder', sh`mkdir -p ${folder}`);
    await this.#root.upload(`${folder}/agent.mjs`, await readFile(packagePath('dist', 'agent.mjs')));
    await this.#root.upload(`${folder}/control`, await readFile(packagePath('dist/cli/provision/control.sh')));
    await this.#root.run(
      'write the agent’s settings',
      sh`cd ${folder}
      ln -s ${node} node
      printf '%s\n' '#!/bin/sh' ${run} > run
      printf '%s\n' ${JSON.stringify(settings)} > settings.json
      chmod +x run control`,
    );
  }

  /** Runs this release's `doctor`, and throws if the host fails its checks. */
  async examine(flags: string[], operator: Operator): Promise<void> {
    const result = await this.#root.attempt(sh`cd ${this.#folder}; ./node agent.mjs doctor --json ${flags}`);
    if (!result.stdout.startsWith('{')) throw this.#root.failure('run the host checks', result);
    const { usable, findings } = validate(examinationSchema, JSON.parse(result.stdout), AGENT_ANSWER);
    // A host that runs Docker need not be told that it lacks Xen, and registry logins come from the fleet.
    // Solo5 is looked at only where someone has installed it.
    const isIrrelevant = (check: string): boolean =>
      check === 'registry' ||
      (usable.length > 0 && /^(docker|xen|qemu) /.test(check) && !usable.includes(String(check.split(' ')[0])));
    for (const { check, ...finding } of findings) {
      if (finding.status === 'fail' || !isIrrelevant(check)) operator.tell({ step: check, ...finding });
    }
    if (result.code === 0) return;
    const cause = findings.find(({ status }) => status === 'fail');
    const problem = `${this.#root.session.hop.host} failed the host checks: ${cause?.detail ?? 'it has no runtime.'}`;
    const remedy = cause?.remedy ?? 'Install Docker there, or Solo5, or libvirt with Xen or QEMU, and try again.';
    throw new EdgetideError('unavailable', problem, remedy);
  }

  /** Replaces the running agent. The host itself goes back to the earlier one if this one does not start. */
  async activate(): Promise<z.output<typeof startedSchema> & { token: string }> {
    await this.#control('start the agent', 'activate');
    const output = await this.#root.run('read the agent’s token', sh`cat ${READY_FILE} ${AGENT_DATA_DIR}/token`);
    const [started = '', token = ''] = output.split('\n');
    return { ...validate(startedSchema, JSON.parse(started), AGENT_ANSWER), token: token.trim() };
  }

  async rollBack(): Promise<void> {
    await this.#control('go back to the earlier agent', 'rollback');
  }

  /** Removes this release, unless it is the one that runs. */
  async discard(): Promise<void> {
    await this.#root.attempt(sh`[ ${CURRENT_RELEASE} -ef ${this.#folder} ] || rm -rf ${this.#folder}`);
  }

  #control(purpose: string, verb: string): Promise<string> {
    return this.#root.run(purpose, sh`${this.#folder}/control ${verb} ${this.#folder}`);
  }
}
