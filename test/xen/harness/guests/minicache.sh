between ' -b ' ' ' " $cmdline " && [ "$value" = 51712 ] || fail 'no -b 51712 on the command line'
read_disk /dev/xvda
between ' -i ' ' ' " $cmdline " || fail 'no -i on the command line'
address=$value
between ' -g ' ' ' " $cmdline " || fail 'no -g on the command line'
serve "$address" "$value"
