# As PV it stands for MirageOS up to 3.8, which drops words with dashes. As PVH, and on QEMU, it stands for those
# that run on Solo5, which need them.
mkdir /sys
mount -t sysfs sys /sys
if [ $hypervisor = xen ]; then read -r mode </sys/hypervisor/guest_type; else mode=virtio; fi
case $mode in
PV) dashes= ;;
PVH | virtio) dashes=-- ;;
*) fail "it cannot run as '$mode'" ;;
esac
for key in ipv4 ipv4-gateway; do
  case " $cmdline" in *" $dashes$key="*" $dashes$key="*) fail "$key cannot be repeated" ;; esac
done
word_after ${dashes}ipv4= "$cmdline" || fail "no ${dashes}ipv4 on the command line"
address=$value
word_after ${dashes}ipv4-gateway= "$cmdline" || fail "no ${dashes}ipv4-gateway on the command line"
serve "$address" "$value"
