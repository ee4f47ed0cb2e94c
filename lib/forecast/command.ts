import { type DemandRecord, startRecord, withGap, withValue } from './command/record.ts';
import { type CommandSettings, Runner } from './command/runner.ts';
import { shortName } from './command/settings.ts';
import type { Predictor } from './predictor.ts';

export interface CommandPredictor extends Predictor<DemandRecord> {
  /** Starts the command now, and not at the first forecast. */
  warmUp(): void;
  close(): Promise<void>;
}

/** A predictor in another process. Learning only notes the demand, so none is lost while the command is down. */
export function createCommandPredictor(settings: CommandSettings): CommandPredictor {
  const { words, history } = settings;
  const runner = new Runner(settings);
  return {
    label: shortName(words),
    edition: String(history),
    history,
    saveEvery: 20,
    start: startRecord,
    observe: (record, value, moment) => withValue(record, value, moment, history),
    skip: (record, missing) => withGap(record, missing, history),
    forecast: (record, steps, series = 'trace') => runner.forecast(series, record, steps),
    forget: (series) => runner.forget(series),
    warmUp: () => void runner.start(),
    close: () => runner.close(),
  };
}
