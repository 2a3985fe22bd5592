tags=$(echo "$QUITTANCE_TAGS" | sed 's/\([^,=]*\)=\([^,]*\)/Key=\1,Value=\2/g; s/,Key=/ Key=/')
mark() { aws ec2 create-tags --resources "$1" --tags $tags; }
mark "$(aws ec2 create-volume --availability-zone us-east-1a --size 8 --query VolumeId --output text)"
mark "$(aws ec2 run-instances --image-id ami-1 --query 'Instances[0].InstanceId' --output text)"
