# As PV it stands for MirageOS up to 3.8, which drops words with dashes. As PVH it stands for later ones, which need them.
mkdir /sys
mount -t sysfs sys /sys
read -r mode </sys/hypervisor/guest_type
case $mode in
PV) dashes= ;;
PVH) dashes=-- ;;
*) fail "it cannot run as '$mode'" ;;
esac
for key in ipv4 ipv4-gateway; do
  case " $cmdline" in *" $dashes$key="*" $dashes$key="*) fail "$key cannot be repeated" ;; esac
done
word_after ${dashes}ipv4= "$cmdline" || fail "no ${dashes}ipv4 on the command line"
address=$value
word_after ${dashes}ipv4-gateway= "$cmdline" || fail "no ${dashes}ipv4-gateway on the command line"
serve "$address" "$value"
