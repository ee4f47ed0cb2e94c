import { Command } from 'commander';
import { addImagesCommand } from './experiment-images.ts';

export function experimentCommand(): Command {
  const experiment = new Command('experiment').description('measure a fleet, as the papers do');
  addImagesCommand(experiment);
  return experiment;
}
