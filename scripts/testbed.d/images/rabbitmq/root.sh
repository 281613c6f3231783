root_rabbitmq() {
	local root=$1 home=$1/usr/local/lib/rabbitmq
	mkdir -p "$root/usr"
	unpack_conda "$root" /usr/local rabbitmq-server=4.2
	# As in the official image, the scripts are on PATH themselves, and use /etc and /var.
	rm -r "$root"/usr/local/{bin/rabbitmq*,lib/perl5,lib/erlang/lib/*/{src,examples}}
	sed -i 's/^SYS_PREFIX=.*/SYS_PREFIX=/' "$home/sbin/rabbitmq-defaults"
	unpack_base trixie "$root" "${gnu_tools[@]}"
	add_users "$root" rabbitmq:999:/var/lib/rabbitmq
	install -d -o 999 -g 999 -m 1777 "$root"/{var/lib/rabbitmq,var/log/rabbitmq,etc/rabbitmq/{,conf.d}}
	echo '[rabbitmq_management,rabbitmq_prometheus].' >"$root/etc/rabbitmq/enabled_plugins"
	printf '%s\n' 'log.console = true' 'loopback_users.guest = false' >"$root/etc/rabbitmq/conf.d/10-defaults.conf"
}
