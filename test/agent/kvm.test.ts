import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { kvmFault } from '../../agent/guests/kvm.ts';
import { scratchDir } from '../support/scratch.ts';

/** A stand-in for QEMU, which does `onKvm` under KVM and passes under emulation. */
function emulator(onKvm) {
  const path = join(scratchDir(), 'qemu');
  writeFileSync(path, `#!/bin/sh\ncase "$*" in *'-accel kvm'*) ${onKvm} ;; *) echo 0 ;; esac\n`, { mode: 0o755 });
  return path;
}

test('KVM is at fault if it gives up on the guest, or fails where emulation does not', async () => {
  for (const [onKvm, fault] of [
    ['echo 1; exec sleep 60', undefined],
    ['echo "KVM internal error. Suberror: 1" >&2; exec sleep 60', 'KVM internal error'],
    [
      'echo "failed to initialize kvm: Device or resource busy" >&2',
      'failed to initialize kvm: Device or resource busy',
    ],
    ['exit 0', 'it crashes'],
  ]) {
    assert.equal(await kvmFault(emulator(onKvm)), fault);
  }
});
