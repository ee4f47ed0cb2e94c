interface Words {
  label: string;
  /** Shown under the field. */
  tip?: string;
}

export interface NumberSetting extends Words {
  /** The default. */
  value: number;
  min: number;
  max: number;
  whole?: boolean;
  unit?: string;
}

export interface TextSetting extends Words {
  value: string;
  /** Makes it a choice. Each is letters, digits, `-` and `_`. */
  options?: readonly string[];
}

export interface FlagSetting extends Words {
  value: boolean;
}

/** One row of the node's form. Its kind is that of its default `value`. */
export type Setting = NumberSetting | TextSetting | FlagSetting;
export type Settings = Record<string, Setting>;

type ValueOf<Given extends Setting> = Given extends { options: readonly (infer Option)[] }
  ? Option
  : Given['value'] extends number
    ? number
    : Given['value'] extends boolean
      ? boolean
      : string;

/** A node's settings, checked, and with defaults for those left blank. */
export type ValuesOf<Given extends Settings> = { [Name in keyof Given]: ValueOf<Given[Name]> };

export interface Answer {
  /** One finite number for each step. A negative one is taken as 0. */
  forecast: number[];
  training?: boolean;
  /** Shown in the node's status. */
  note?: string;
}

/** What the editor is told of a predictor. */
export interface Description<Given extends Settings = Settings> {
  /** The node's type in flows, and its name in the palette: lower-case letters, digits and `-`. */
  type: string;
  /** Markdown, for the Details of the node's help. */
  help?: string;
  /** A file in the package's icons/ folder, or such as `font-awesome/fa-bolt`. */
  icon?: string;
  settings?: Given;
}

/** `State` is one service's, and must be plain JSON of bounded size. */
export interface PredictorSpec<State, Given extends Settings = Settings> extends Description<Given> {
  /** How many stored intervals a new node trains on, up to 100,000. By default 2,000. */
  history?: number | ((settings: ValuesOf<Given>) => number);
  /** Intervals in a season, which keeps its phase through gaps. Zeros before the first demand are then not learned. */
  season?: number | ((settings: ValuesOf<Given>) => number);
  /** Stored state is dropped when the text of a method changes. Raise this when only what one calls has. */
  revision?: number;
  /** It is also called at each deploy, so it may throw for settings that do not go together. */
  start(settings: ValuesOf<Given>): State;
  /** Returns the next state, which may be the given one, changed. A value that fills a gap has no `moment`. */
  observe(state: State, value: number, settings: ValuesOf<Given>, moment?: { time: number; interval: number }): State;
  /** Must leave the state as it is. It is also asked to fill gaps, so `steps` may be more than 1. */
  forecast(state: State, steps: number, settings: ValuesOf<Given>): number[] | Answer | Promise<number[] | Answer>;
}
