// `lru-cache` is not used, because loading it costs an agent about 4 MB.

/** A Map that holds `limit` entries at most, and drops the one that was set longest ago to make room. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  readonly #limit: number;
  readonly #onDropped: ((key: Key) => void) | undefined;

  constructor(limit: number, onDropped?: (key: Key) => void) {
    super();
    this.#limit = limit;
    this.#onDropped = onDropped;
  }

  override set(key: Key, value: Value): this {
    this.delete(key);
    super.set(key, value);
    if (this.size > this.#limit) {
      const oldest = this.keys().next().value as Key;
      this.delete(oldest);
      this.#onDropped?.(oldest);
    }
    return this;
  }
}
