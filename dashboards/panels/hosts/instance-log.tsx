import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Button, Failure, Notice, Toolbar } from '../parts/index.tsx';
import { usePoll } from '../shell/poll.ts';

const LINE_CHOICES = [100, 1000, 10_000];
const COLOUR_CODES = new RegExp(`${String.fromCharCode(27)}\\[[0-9;]*m`, 'g');

/** Follows the end of the output, unless the reader has scrolled away from it. */
export function InstanceLog({ id, isGone, onClose }: { id: string; isGone: boolean; onClose(): void }): VNode {
  const [lines, setLines] = useState(100);
  const { data, error } = usePoll<{ log: string }>(
    isGone ? undefined : `/instances/${encodeURIComponent(id)}/logs?lines=${lines}`,
    2000,
  );
  // The text outlives its instance, which is often when it is wanted.
  const last = useRef<string | undefined>(undefined);
  if (data) last.current = data.log.replace(COLOUR_CODES, '');
  const view = useRef<HTMLTextAreaElement>(null);
  const isFollowing = useRef(true);
  useEffect(() => view.current?.scrollIntoView({ block: 'nearest' }), []);
  useLayoutEffect(() => {
    if (isFollowing.current) view.current?.scrollTo({ top: view.current.scrollHeight });
  }, [last.current]);
  return (
    <div class="et-stack">
      <Toolbar>
        <strong>Log of {id}</strong>
        <span class="et-inline">
          <select
            aria-label="Lines"
            disabled={isGone}
            value={lines}
            onChange={(event) => setLines(Number(event.currentTarget.value))}
          >
            {LINE_CHOICES.map((count) => (
              <option key={count} value={count}>
                Last {count.toLocaleString()} lines
              </option>
            ))}
          </select>
          <Button onClick={onClose}>Close</Button>
        </span>
      </Toolbar>
      {isGone ? <Notice>The instance has gone. This is the last that was read.</Notice> : <Failure error={error} />}
      <textarea
        ref={view}
        class="et-log"
        aria-label={`Log of ${id}`}
        readOnly
        rows={12}
        value={last.current ?? ''}
        placeholder={last.current === undefined ? 'Nothing has been read yet.' : 'It has written nothing.'}
        onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
          isFollowing.current = scrollTop + clientHeight >= scrollHeight - 8;
        }}
      />
    </div>
  );
}
