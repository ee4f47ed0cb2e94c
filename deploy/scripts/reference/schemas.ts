import { readComments } from './comments.ts';
import { scenarioPage } from './scenario-file.ts';
import { serviceFiles } from './service-file.ts';

export async function schemaFiles(): Promise<Record<string, string>> {
  const find = readComments([
    'lib/model/service.ts',
    'evaluation/experiment/scenario/schema.ts',
    'evaluation/experiment/results/summary.ts',
    'evaluation/experiment/results/write.ts',
  ]);
  return { ...serviceFiles(find), 'scenario-file.md': scenarioPage(find) };
}
