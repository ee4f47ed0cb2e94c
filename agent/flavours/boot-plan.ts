export { planBoot } from '../drivers/libvirt/boot-plan.ts';
