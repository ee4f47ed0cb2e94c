import { z } from 'zod';
import { matching, nameSchema, wholeNumber } from './fields.ts';

const PATH_RULE = 'must be a path such as /etc/app.conf, of up to 255 characters, with no empty, . or .. part';
const FILE_RULE = 'must be text, or a map with one of text, from and secret, such as {secret: tls-key, mode: "0600"}';

const pathSchema = z
  .string()
  .refine((path) => /^\P{Cc}{1,255}$/u.test(path), PATH_RULE)
  .refine(
    (path) =>
      path
        .replace(/^\//, '')
        .split('/')
        .every((part) => !['', '.', '..', '__proto__'].includes(part)),
    PATH_RULE,
  );

const fileSchema = z.preprocess(
  (file) => (typeof file === 'string' ? { text: file } : file),
  z
    .strictObject(
      {
        /** The file's content. */
        text: z.string('must be text').optional(),
        /** The name of the secret that holds the file's content, which may be any bytes. */
        secret: nameSchema.optional(),
        /**
         * The file's permissions, in octal.
         * @default "0644"
         */
        mode: matching(/^0?[0-7]{3}$/, 'must be octal digits such as "0644"').optional(),
        /**
         * The number of the file's user and group in the container. A process or a unikernel takes no owner. On Kubernetes only 0 is
         * possible, so a `docker` build with another owner stays off clusters.
         * @default 0
         */
        owner: wholeNumber(0, 2 ** 21 - 1).optional(),
      },
      FILE_RULE,
    )
    .refine(({ text, secret }) => (text === undefined) !== (secret === undefined), FILE_RULE),
);

export const filesSchema = z.record(pathSchema, fileSchema, 'must be a map such as {/etc/app.conf: "mode = fast"}');
export type Files = z.output<typeof filesSchema>;

/** Returns why files cannot be placed, by path. `volumes` is undefined for a process, which has only its own folder. */
export function fileFaults(files: Files, volumes: readonly string[] | undefined): [path: string, fault: string][] {
  const mounts = (volumes ?? []).map((volume) => String(volume.split(':')[1]).replace(/\/+$/, ''));
  const faultOf = (path: string): string | undefined => {
    if (volumes && !path.startsWith('/')) return 'must be a whole path in the instance, from /';
    if (!volumes && path.startsWith('/')) return 'must be a path inside the process’s own folder, with no leading /';
    if (!volumes && files[path]?.owner !== undefined) return 'cannot have an owner, since a process runs as the agent';
    const mount = mounts.find((folder) => `${path}/`.startsWith(`${folder}/`));
    if (mount !== undefined) return `is inside the volume at ${mount}, where it would outlive the instance`;
    const parent = Object.keys(files).find((other) => path.startsWith(`${other}/`));
    return parent && `is inside ${parent}, which is itself a file`;
  };
  return Object.keys(files).flatMap((path): [string, string][] => {
    const fault = faultOf(path);
    return fault ? [[path, fault]] : [];
  });
}
