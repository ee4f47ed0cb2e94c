import { INSTALL_DIR } from '../layout.ts';
import type { Operator } from '../operator.ts';
import { type Shell, sh } from '../ssh/shell.ts';
import type { Survey } from '../survey.ts';
import { isFitNode, nodeBuildFor } from './choose.ts';
import { fetchNode, type NodeSource, nodeCacheDir } from './download.ts';

/** The path of a fit Node.js on the host: its own, or one that only the agent uses. */
export async function ensureNode(root: Shell, survey: Survey, source: NodeSource, operator: Operator): Promise<string> {
  const tell = (detail: string): void => operator.tell({ step: 'node', status: 'ok', detail });
  const fit = async (program: string): Promise<string | undefined> => {
    const [path, version = ''] = (await root.attempt(sh`command -v ${program}; ${program} -v`)).stdout.split('\n');
    if (!isFitNode(version)) return undefined;
    tell(`${version} at ${path}`);
    return path;
  };
  const own = await fit('node');
  if (own) return own;
  const build = nodeBuildFor(survey);
  const folder = `${INSTALL_DIR}/node/${build.name}`;
  const earlier = await fit(`${folder}/bin/node`);
  if (earlier) return earlier;

  // On a slow line, the download and the upload take minutes.
  tell(`the host has none of 22.19 or later, so it gets ${build.version}`);
  const { archive, sha256, cached } = await fetchNode(build, source, nodeCacheDir());
  tell(`${build.name} ${cached ? 'is in the cache' : 'is downloaded'}, with SHA-256 ${sha256}`);
  const scratch = `${INSTALL_DIR}/node/incoming`;
  await root.run('make room for Node.js', sh`rm -rf ${scratch} ${folder}; mkdir -p ${scratch}`);
  await root.upload(`${scratch}/node.tar.gz`, archive);
  // It is run before it is kept, since an old C library shows only then.
  await root.run(
    'install Node.js',
    sh`cd ${scratch}; trap 'rm -rf "$PWD"' EXIT
    tar -xzof node.tar.gz ${build.name}/bin/node
    ${build.name}/bin/node -v
    mv ${build.name} ${folder}`,
  );
  tell(`${build.version} is installed in ${folder}`);
  return `${folder}/bin/node`;
}
