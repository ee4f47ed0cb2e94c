case "$cmdline " in *' -- '*) ;; *) fail 'no -- ends the library parameters' ;; esac
between '^' ' -- ' "^$cmdline "
word_after netdev.ip= "$value" || fail 'no netdev.ip before --'
IFS=: read -r address gateway _ <<END
$value
END
serve "$address" "$gateway"
