// These are kept apart from the schemas, so that the dashboard can use them without loading those.

// The optimizer steers towards its goal from both sides, so 1.05% against a goal of 1% must not lose to waste.
export const GOAL_TOLERANCE = 1.3;

/** In Base64, this still fits Node-RED's limit of 5 MB for a request. */
export const MOST_UPLOAD_BYTES: number = 3 * 1024 * 1024;
