# cofferdam: the folders that this shell started with come first on PATH again.
: "${cofferdam_path=$(tr '\0' '\n' </proc/$$/environ | sed -n 's/^PATH=//p')}"
cofferdam_rest=$PATH:
while [ -n "$cofferdam_rest" ]; do
  cofferdam_folder=${cofferdam_rest%%:*}
  cofferdam_rest=${cofferdam_rest#*:}
  case :$cofferdam_path: in
    *:"$cofferdam_folder":*) ;;
    *) cofferdam_path=${cofferdam_path:+$cofferdam_path:}$cofferdam_folder ;;
  esac
done
export PATH="$cofferdam_path"
unset cofferdam_path cofferdam_rest cofferdam_folder
