// Apart from the schemas, which the dashboard would otherwise have to load for them.

// The optimizer steers towards its goal from both sides, so 1.05% against a goal of 1% must not lose to waste.
export const GOAL_TOLERANCE = 1.3;

/** As Base64 it still fits Node-RED's 5 MB for a request. */
export const MOST_UPLOAD_BYTES: number = 3 * 1024 * 1024;
