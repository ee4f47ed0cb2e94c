/** What a request for history covers if it names no range. */
export const DEFAULT_RANGE_INTERVALS = 60;
