/** Every setting is one row of the node's form, and has these fields. The type of its `value` decides its kind. */
interface Words {
  /** Shown beside the field. */
  label: string;
  /** Shown under the field. */
  tip?: string;
}

/** A setting that is a number. */
export interface NumberSetting extends Words {
  /** The default. */
  value: number;
  /** The least value allowed. */
  min: number;
  /** The greatest value allowed. */
  max: number;
  /** Allows only whole numbers. */
  whole?: boolean;
  /** Shown after the field. */
  unit?: string;
}

/** A setting that is text, or a choice. */
export interface TextSetting extends Words {
  /** The default. */
  value: string;
  /** Makes the setting a choice. Each option is made of letters, digits, `-` and `_`. */
  options?: readonly string[];
}

/** A setting that is a checkbox. */
export interface FlagSetting extends Words {
  /** The default. */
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

/** What `forecast` returns, unless it returns the list of numbers alone. */
export interface Answer {
  /** One finite number for each step. A negative number becomes 0. */
  forecast: number[];
  /** True while there is too little history. */
  training?: boolean;
  /** Shown in the node's status, and cut to 200 characters. */
  note?: string;
}

/** What the editor is told of a predictor. */
export interface Description<Given extends Settings = Settings> {
  /** The node's type in flows, and its name in the palette: lower-case letters, digits and `-`. */
  type: string;
  /** Markdown, for the Details of the node's help. */
  help?: string;
  /** A file in the package's icons/ folder, or a name such as `font-awesome/fa-bolt`. */
  icon?: string;
  /** The rows of the node's form, by name. The functions receive their values, checked and with defaults filled in. */
  settings?: Given;
}

/**
 * The definition that `definePredictor` takes. `State` is what the predictor remembers of one service, and must be
 * plain JSON of bounded size. The functions run on Node-RED's own thread, so give slow work to a command node. What a
 * function throws reaches Catch nodes, as does a forecast that is not finite or a state that JSON cannot hold.
 */
export interface PredictorSpec<State, Given extends Settings = Settings> extends Description<Given> {
  /** How many stored intervals a new node trains on, up to 100,000. By default 2,000. */
  history?: number | ((settings: ValuesOf<Given>) => number);
  /** The intervals in a season. Long gaps then keep the phase, and zeros before the first demand are not learned. */
  season?: number | ((settings: ValuesOf<Given>) => number);
  /**
   * A node retrains when its settings or the text of its three functions change. Raise this number when only code that
   * they call has changed.
   */
  revision?: number;
  /** Returns a new state. It is also called at each deploy, so it may throw to refuse the settings. */
  start(settings: ValuesOf<Given>): State;
  /**
   * Learns one interval's demand, and returns the next state. It may change and return the given state. `moment` has
   * the interval's start in Unix milliseconds and its length in seconds. A value that fills a gap has no `moment`.
   */
  observe(state: State, value: number, settings: ValuesOf<Given>, moment?: { time: number; interval: number }): State;
  /** Forecasts `steps` intervals, and must not change the state. `steps` may be over 1 when it fills a gap. */
  forecast(state: State, steps: number, settings: ValuesOf<Given>): number[] | Answer | Promise<number[] | Answer>;
}
