[ -b /dev/vda ] || fail 'there is no virtio disk'
text=$(dd if=/dev/vda bs=512 skip=1 count=63 2>/dev/null | tr '\n\0' ' \n' | head -n 1)
printf %s "$text" >/www/config
word_after --ip=eth0, "$text" || fail 'no --ip=eth0 at byte 512 of the disk'
address=${value%,*}
prefix_of "${value#*,}"
prefix=$value
word_after --defaultgw= "$text" || fail 'no --defaultgw at byte 512 of the disk'
serve "$address/$prefix" "$value"
