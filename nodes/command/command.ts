import { HISTORY, splitCommand, TIME_LIMIT } from '../../lib/forecast/command/settings.ts';
import { createCommandPredictor } from '../../lib/forecast/command.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { nodeModule } from '../common/define-node.ts';
import { predictorBehaviour } from '../common/predictor-node.ts';
import { filled, formNumber } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';

export default nodeModule('edgetide-command', (context) => {
  const { form, fleet, fail } = context;
  const command = filled(form.command);
  const predictor = createCommandPredictor({
    words:
      command === undefined
        ? ['python3', packagePath('own-predictors', 'seasonal_mean.py')]
        : splitCommand(String(command)),
    cwd: fleet.dataDir,
    timeLimit: formNumber(form.timeLimit, TIME_LIMIT, 'The time limit'),
    history: formNumber(form.history, HISTORY, 'The history'),
    onFailure: fail,
  });
  // Starting it now shows a missing program at the deploy, and gets a slow import over before the first demand.
  predictor.warmUp();
  const behaviour = predictorBehaviour(context, predictor);
  let isClosed = false;
  return {
    ...behaviour,
    onInput: (message): Promise<Message | undefined> =>
      behaviour.onInput(message).catch((error: unknown) => {
        // A request that a deploy cut short is not a failure of the command.
        if (isClosed) return undefined;
        throw error;
      }),
    onClose(isRemoved): void {
      isClosed = true;
      behaviour.onClose?.(isRemoved);
      void predictor.close();
    },
  };
});
