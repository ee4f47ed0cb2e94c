// Where things are on a host. control.sh has the same two folders.
export const INSTALL_DIR = '/opt/edgetide';
export const AGENT_DATA_DIR = '/var/lib/edgetide-agent';

export const CURRENT_RELEASE: string = `${INSTALL_DIR}/current`;
export const CONTROL: string = `${INSTALL_DIR}/control`;
export const READY_FILE: string = `${AGENT_DATA_DIR}/ready.json`;
