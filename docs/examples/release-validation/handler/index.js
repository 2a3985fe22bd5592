exports.handler = async () => process.env.BUCKET;
