# Makes a server respect its image's option files, and then becomes the image's
# entrypoint. A flag would override those files, so each of ours that they also
# set is left out. A database in a data folder that they name is refused.
server=$1 ours=$2 refuse=$3 image=$4
shift 4
set -f

# name_of FLAG sets name to the option's name, however the flag spells it.
name_of() {
	name=${1#--}
	name=${name%%=*}
	while [ "$name" != "${name#*_}" ]; do name=${name%%_*}-${name#*_}; done
	for prefix in loose- skip- disable- enable-; do name=${name#"$prefix"}; done
}

configured=' ' folder=
for flag in $($server --print-defaults 2>/dev/null); do
	name_of "$flag"
	configured="$configured$name "
	[ "$name" != datadir ] || folder=${flag#*=}
done
[ -z "$folder" ] || sh -c "$refuse" zukhruf "$image" "${folder%/}/mysql" true || exit

for argument; do
	shift
	case " $ours " in *" $argument "*)
		name_of "$argument"
		case $configured in *" $name "*) continue ;; esac
		;;
	esac
	set -- "$@" "$argument"
done
exec "$@"
