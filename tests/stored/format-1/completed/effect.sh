
echo "$1" >> effects
echo "did $1"
while [ -e "hold-$1" ]; do sleep 0.05; done
