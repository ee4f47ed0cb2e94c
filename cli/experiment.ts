import { Command } from 'commander';
import { addImagesCommand } from './experiment-images.ts';
import { experimentRunCommand } from './experiment-run.ts';

export function experimentCommand(): Command {
  const experiment = new Command('experiment').description('measure a fleet, as the papers do');
  experiment.addCommand(experimentRunCommand());
  addImagesCommand(experiment);
  return experiment;
}
