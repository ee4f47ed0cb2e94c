import assert from 'node:assert/strict';
import { test } from 'node:test';
import { exitReason } from '../../agent/drivers/docker/container.ts';

test('a container’s end names memory if Docker does, and suggests it if Docker may not have heard yet', () => {
  const reason = (State, Memory) => exitReason({ State, HostConfig: { Memory } });
  assert.equal(reason({ Running: true }, 1), undefined);
  assert.equal(reason({ ExitCode: 137, OOMKilled: true }, 1), 'ran out of memory');
  assert.equal(reason({ ExitCode: 137 }, 1), 'exited with code 137, as it would if it ran out of memory');
  assert.equal(reason({ ExitCode: 137 }, 0), 'exited with code 137');
  assert.equal(reason({ ExitCode: 1 }, 1), 'exited with code 1');
});
