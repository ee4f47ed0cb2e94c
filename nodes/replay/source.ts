import { basename } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { z } from 'zod';
import { type Recording, recordingOfSamples, recordingOfTrace } from '../../evaluation/backtest/replay.ts';
import type { Fleet } from '../../fleet/index.ts';
import { scalesOnCpu } from '../../lib/model/capacity.ts';
import { type ReplayerView, traceOptionsSchema } from '../../lib/model/comparison.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { parseTopic, type Sample } from '../../lib/model/events.ts';
import { oneOf, textSchema } from '../../lib/model/fields.ts';
import { parseInterval } from '../../lib/model/interval.ts';
import type { TraceOptions } from '../../lib/model/trace-options.ts';
import { quote, validate, validateNumber } from '../../lib/model/validate.ts';
import { NUMBERS, within } from '../common/form-rules.ts';
import { type Form, filled, formNumber } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';

// The store blocks while it reads, so a month of history is read in pages.
const PAGE_ROWS = 5000;
const MOST_ROWS = 1_100_000;

export interface Source extends Recording {
  /** The service's topic, or else the file's name. */
  topic: string;
  /** The file's name. Absent for stored demand. */
  trace?: string;
}

/** A trace that came through the API. */
export interface Upload {
  name: string;
  content: Buffer;
  /** These override the form's. */
  options?: TraceOptions;
}

const text = textSchema.optional();
const choiceSchema = z.object({ source: oneOf(['file', 'history']).optional(), filename: text, service: text });
const optionsSchema = traceOptionsSchema.omit({ interval: true, maxSilence: true });

function traceOptionsOf(form: Form): TraceOptions {
  const given = Object.fromEntries(Object.entries(form).map(([field, value]) => [field, filled(value)]));
  const options: TraceOptions = validate(optionsSchema, given, { name: 'The form', remedy: 'Correct it.' });
  if (given.interval !== undefined) options.interval = parseInterval(given.interval);
  const subject = { name: 'The longest silence', remedy: 'Correct it in the node’s form.' };
  if (given.maxSilence !== undefined)
    options.maxSilence = validateNumber(within(NUMBERS.maxSilence), given.maxSilence, subject);
  return options;
}

async function readHistory(fleet: Fleet, topic: string, hours: number): Promise<Recording> {
  const after = Date.now() - hours * 3_600_000;
  const pages: Sample[][] = [];
  do {
    pages.unshift(fleet.storage.history.samples(parseTopic(topic), PAGE_ROWS, after, pages[0]?.[0]?.time));
    await nextTurn();
  } while (pages[0]?.length === PAGE_ROWS && pages.length * PAGE_ROWS < MOST_ROWS);
  const recording = recordingOfSamples(pages.flat());
  if (recording.rows.length > 0) return recording;
  const remedy = 'Check its name with `edgetide status`, go further back, or wait until an interval has been counted.';
  throw new EdgetideError('not-found', `No demand is stored for ${quote(topic)}.`, remedy);
}

export function describeSource(form: Form): Pick<ReplayerView, 'source' | 'trace' | 'service'> {
  const [filename, service] = [form.filename, form.service].map((value) => filled(value)?.toString());
  if (filled(form.source) === 'history') return { source: 'history', service };
  return { source: 'file', trace: filename && basename(filename), service };
}

function onlyService(fleet: Fleet): string {
  const [name, another] = fleet.view.services.keys();
  if (name && !another) return name;
  throw new EdgetideError('invalid', 'No service is named.', 'Name one in the form, or in msg.service.');
}

/** As in Node-RED's own nodes, a message fills only what the form leaves blank. */
export async function readSource(form: Form, message: Message, fleet: Fleet, upload?: Upload): Promise<Source> {
  const given = (field: string): unknown => filled(form[field]) ?? filled(message[field]);
  const { source, filename, service } = validate(
    choiceSchema,
    { source: filled(form.source), filename: upload?.name ?? given('filename'), service: given('service') },
    { name: 'What to replay', remedy: 'Correct it in the node’s form, or in the message.' },
  );
  if (source === 'history' && !upload) {
    const topic = service ?? onlyService(fleet);
    const hours = formNumber(form.hours, NUMBERS.hours, 'The number of hours');
    return { topic, ...(await readHistory(fleet, topic, hours)) };
  }
  if (!filename)
    throw new EdgetideError('invalid', 'No file is named.', 'Give its path in the form, or in msg.filename.');
  const { readTrace } = await import('../../evaluation/backtest/trace.ts');
  const sized = service === undefined ? undefined : fleet.view.services.get(parseTopic(service).service)?.service;
  const isCpu = sized && scalesOnCpu(sized);
  // The form hides these options unless it is set to a file.
  const options = { ...(source !== 'history' && traceOptionsOf(form)), ...upload?.options, isCpu };
  const read = await readTrace(filename, options, upload?.content);
  const trace = basename(filename);
  return { topic: service ?? trace, trace, ...recordingOfTrace(read, fleet.interval) };
}
