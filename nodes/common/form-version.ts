/** Every node stores this with its settings, so that a later form can tell what it must migrate. */
export const FORM_VERSION = 1;
