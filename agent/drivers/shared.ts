const KILLED = 137;

/** For a container that its engine does not say ran out of memory: the kernel's notice can reach it after the exit. */
export function exitedWith(code: number, hasMemoryLimit: boolean): string {
  return `exited with code ${code}${code === KILLED && hasMemoryLimit ? ', as it would if it ran out of memory' : ''}`;
}
