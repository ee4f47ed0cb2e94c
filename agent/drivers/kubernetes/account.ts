import { KubeConfig } from '@kubernetes/client-node';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { validate } from '../../../lib/model/validate.ts';
import { type ClusterSettings, namespaceSchema } from './settings.ts';

const DEFAULT_NAMESPACE = 'edgetide';

export interface Account {
  config: KubeConfig;
  server: string;
  namespace: string;
  /** Takes up a token or certificate that has been renewed in the kubeconfig. */
  reread(): void;
}

function readKubeconfig(config: KubeConfig, file: string): void {
  try {
    config.loadFromFile(file);
  } catch (error) {
    // The rest of a YAML error quotes the file, which holds credentials.
    const cause = error instanceof TypeError ? 'it is not a kubeconfig' : messageOf(error).split('\n')[0];
    throw new EdgetideError('invalid', `Cannot read the kubeconfig ${file}: ${cause}.`, 'Correct --kubeconfig.');
  }
}

function readOwnAccount(config: KubeConfig): void {
  if (!process.env.KUBERNETES_SERVICE_HOST || !process.env.KUBERNETES_SERVICE_PORT) {
    const problem = 'The agent is not in a Pod, since KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set.';
    throw new EdgetideError('invalid', problem, 'Give --kubeconfig FILE in place of --in-cluster.');
  }
  config.loadFromCluster();
}

/** Never the client's `loadFromDefault`, which takes KUBECONFIG, ~/.kube/config or else localhost:8080. */
export function loadAccount({ kubeconfig, namespace }: ClusterSettings): Account {
  const config = new KubeConfig();
  if (kubeconfig) readKubeconfig(config, kubeconfig);
  else readOwnAccount(config);
  const server = config.getCurrentCluster()?.server;
  if (!server || !config.getCurrentUser()) {
    const problem = `The kubeconfig ${kubeconfig} has no current context with a cluster and a user.`;
    throw new EdgetideError('invalid', problem, 'Set one with `kubectl config use-context`.');
  }
  const chosen = namespace ?? config.getContextObject(config.getCurrentContext())?.namespace ?? DEFAULT_NAMESPACE;
  const subject = { name: 'The context’s namespace', remedy: 'Name another with --namespace.' };
  const reread = (): void => {
    try {
      const fresh = loadAccount({ kubeconfig, namespace });
      // Another cluster's credentials must not be sent to this one.
      if (fresh.server === server) config.loadFromOptions(fresh.config);
    } catch {
      // It may be half written, and is read again at the next refusal.
    }
  };
  return { config, server, namespace: validate(namespaceSchema, chosen.trim(), subject), reread };
}
