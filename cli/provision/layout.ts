// The agent's paths on a host. control.sh repeats the two folders.
export const INSTALL_DIR = '/opt/edgetide';
export const AGENT_DATA_DIR = '/var/lib/edgetide-agent';

export const CURRENT_RELEASE: string = `${INSTALL_DIR}/current`;
export const CONTROL: string = `${INSTALL_DIR}/control`;
export const READY_FILE: string = `${AGENT_DATA_DIR}/ready.json`;
