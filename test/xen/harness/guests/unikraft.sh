case "$cmdline " in *' -- '*) ;; *) fail 'no -- ends the library parameters' ;; esac
between '^' ' -- ' "^$cmdline "
parameters=$value
# The real one takes the first word for the program's name. QEMU puts the kernel's path there, and Xen puts nothing.
if [ $hypervisor = xen ]; then
  case $parameters in *' '*) parameters=${parameters#* } ;; *) parameters= ;; esac
fi

word_after netdev.ip= "$parameters" || fail "no netdev.ip between the program's name and --"
IFS=: read -r address gateway _ <<END
$value
END

# This guest has an initrd. The real one has no root until it is told to mount one and to extract the initrd there.
word_after vfs.fstab= "$parameters" || fail 'no vfs.fstab mounts the initrd'
IFS=: read -r device path driver _ options _ <<END
$value
END
[ "$device $path $driver" = 'initrd0 / extract' ] || fail "'$value' does not extract the initrd to /"
case $options in ramfs | ramfs=1 | ramfs=2) ;; *) fail 'there is no root to extract the initrd to' ;; esac
serve "$address" "$gateway"
