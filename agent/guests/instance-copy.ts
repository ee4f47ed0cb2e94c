import { chmod, constants, copyFile } from 'node:fs/promises';
import { codeOf, EdgetideError } from '../../lib/model/errors.ts';

/** The copy shares blocks with the original where the file system can. */
export async function copyForInstance(from: string, to: string): Promise<void> {
  try {
    await copyFile(from, to, constants.COPYFILE_FICLONE);
    await chmod(to, 0o600);
  } catch (error) {
    if (codeOf(error) !== 'ENOSPC' && codeOf(error) !== 'EDQUOT') throw error;
    const problem = 'The host’s disk is full, so the instance cannot have its copy of the image.';
    throw new EdgetideError('unavailable', problem, 'Free some space, or move --image-dir to a larger disk.');
  }
}
