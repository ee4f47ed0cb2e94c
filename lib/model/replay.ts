// A replay's mark is also in its topic and its message ID, since a user's node may build a new message without it.
// No service's name holds a space or a bracket, so no live topic looks like these.
const TOPIC = /^(.*) \(replay ([0-9a-f]+)\)$/s;
const MESSAGE_ID = /^replay-([0-9a-f]+)-(\d+)$/;

export interface ReplayOrigin {
  mark: string;
  /** Which of the replay's intervals the message stems from, if it still shows. */
  row?: number;
}

export function replayTopic(topic: string, mark: string): string {
  return `${topic} (replay ${mark})`;
}

/** Returns the live topic that a replay's topic stands for. Any other topic is returned as it is. */
export function liveTopicOf(topic: string): string {
  return TOPIC.exec(topic)?.[1] ?? topic;
}

export function replayMessageId(mark: string, row: number): string {
  return `replay-${mark}-${row}`;
}

export function replayOriginOf({ _msgid, topic }: { _msgid?: unknown; topic?: unknown }): ReplayOrigin | undefined {
  const [, mark, row] = (typeof _msgid === 'string' && MESSAGE_ID.exec(_msgid)) || [];
  if (mark) return { mark, row: Number(row) };
  const inTopic = typeof topic === 'string' && TOPIC.exec(topic)?.[2];
  return inTopic ? { mark: inTopic } : undefined;
}
